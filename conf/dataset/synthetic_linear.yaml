# The paper's simulator with its published constants (Eqs. 14-18).
name: synthetic
link: linear
length: 1000
b: varying  # the proxy's gain: varying (Figure 4) or a number
a: 0.88
s: 0.5
tau: 100
c1: 0.6
c2: 0.2
d1: 0.4
d2: 0.8
g: 0.5
h: 0.5
var_z: 0.5  # variances of the four noise terms
var_x: 0.8
var_w: 0.7
var_y: 0.5
z0: 0.1  # values before the first step
w0: 0.1
y0: 0.0
