# POEM-HS: LBP on oriented edge magnitudes
# Vu and Caplier (2012). P and R are from secondary sources; the tolerance and sizes are unverified.
# Add `lighting: [retina]` for their retina filter.
operator: poem
P: 6
R: 5
grid: 10x10
resolution: 110x110
orientations: 3
window: 7
tolerance: 0.2
