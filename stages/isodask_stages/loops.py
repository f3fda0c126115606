def cuts_a_loop(plain, graph, nearest, fit, take):
    x = fit.coordinates[nearest, 0]
    t, h, _ = plain.edges()
    return abs(x[t] - x[h]).max() >= 0.9 * (x.max() - x.min())
