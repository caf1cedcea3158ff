# Local Ternary Patterns: two uniform codes, either side of a dead band
# Tan and Triggs (2010), unverified. The grid and resolution are our choice.
operator: ltp
P: 8
R: 2
grid: 8x8
resolution: 92x112
tolerance: 5
