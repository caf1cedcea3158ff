# Multi-directional RIU-LBP: near ulbp at a fraction of its size
# Fang et al. (2011), reconstructed from their text. `split` interleaved rings are each mapped by riu.
operator: mdriu
P: 16
R: 2
grid: 8x8
resolution: 92x112
split: 4
