"""Throwaway repositories and a scripted agent, for seeing the real engine at work for free."""
