# Local Gabor Binary Patterns: LBP on 40 Gabor magnitudes
# Zhang et al. (2005). The uniform mapping, the grid and the resolution are our choice.
operator: lgbp
P: 8
R: 1
grid: 6x6
resolution: 80x88
