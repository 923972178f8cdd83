"""The Spend screen: what agents have cost, by day and by what they were doing."""
