# Local Directional Pattern: the three strongest Kirsch responses
# Jabid, Kabir and Chae (2010). The grid and resolution are our choice.
operator: ldp
grid: 8x8
resolution: 92x112
