"""Many scans: their table, their project file, the cluster, and tests across subjects."""
