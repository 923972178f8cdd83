"""Looking, and only looking, for places where a project has drifted from its intent."""
