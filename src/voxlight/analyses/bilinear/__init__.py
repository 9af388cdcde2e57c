"""When and where is the information? Bilinear logistic regression on features × lags."""
