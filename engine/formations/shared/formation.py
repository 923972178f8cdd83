from engine.formations.formation import Formation
from engine.formations.shared.gates import ResolveGates, RunPreflightGates, RunVerifyGates
from engine.formations.shared.salvage import SalvageWork

SHARED = Formation([ResolveGates(), RunPreflightGates(), RunVerifyGates(), SalvageWork()])
