# Improved LBP: nine pixels against their mean
# Jin et al. (2004), unverified. The grid and resolution are our choice.
operator: ilbp
grid: 6x6
resolution: 92x112
