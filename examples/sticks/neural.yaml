name: Sticks, neural predictor
symbols: {D: 2, K: 5, H: 3}
parameters:
  bias[1..K-1]: real
  inner[1..H, 1..D]: real
  threshold[1..H]: real
  outer[1..H]: real
nodes:
  x: {family: gaussian, dimensions: D, fixed: true}
  rating:
    states: 1..K
    parents: x
    where:
      unit[h]: tanh(threshold[h] + sum(inner[h,d]*x[d], d = 1..D))
    break: sigmoid(bias[rating] + sum(outer[h]*unit[h], h = 1..H))
