# Rotation-invariant uniform LBP: small, and the least accurate
# Ojala, Pietikainen and Maenpaa (2002). A uniform code counts as its number of ones.
operator: riu
P: 8
R: 2
grid: 8x8
resolution: 92x112
