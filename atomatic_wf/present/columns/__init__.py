"""One column of results against another: names, the joining of branches, series, fits and the figure."""
