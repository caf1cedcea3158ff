# Local Phase Quantisation: tolerant of blur
# Ojansivu and Heikkila (2008), from secondary sources, without decorrelation. The sizes are our choice.
operator: lpq
grid: 6x6
resolution: 92x112
window: 7
