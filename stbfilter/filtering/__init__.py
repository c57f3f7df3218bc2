"""Picture filters decided by distance bounds (Falchi et al.)."""
