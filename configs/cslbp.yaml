# Centre-symmetric LBP: opposite points compared
# Heikkila, Pietikainen and Schmid (2009), unverified. The tolerance and sizes are our choice.
operator: cslbp
P: 8
R: 2
grid: 8x8
resolution: 92x112
tolerance: 1
