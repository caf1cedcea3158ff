# Multi-scale LBP with the rings turned, for 24 directions
# Cao et al. (2012). The order of the turns, the grid and the resolution are our choice.
operator: lbp
P: 8
grid: 6x6
resolution: 92x112
descriptors:
  - {R: 1}
  - {R: 3, start: 15}
  - {R: 5, start: 30}
