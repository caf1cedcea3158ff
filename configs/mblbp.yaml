# Multi-block LBP: the square operator on block means
# Zhang, Liao et al. (2007), unverified. `window` is the side of a block; the sizes are our choice.
operator: mblbp
grid: 6x6
resolution: 92x112
window: 3
