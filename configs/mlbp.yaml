# Multi-scale LBP: rings at radius 1, 3 and 5
# Cao et al. (2012). The grid and resolution are our choice.
operator: lbp
P: 8
grid: 6x6
resolution: 92x112
descriptors:
  - {R: 1}
  - {R: 3}
  - {R: 5}
