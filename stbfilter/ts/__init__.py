"""MPEG transport streams (ISO/IEC 13818-1): each parser beside its builder."""
