"""The LSTM of Zhang et al. 2021, after Vinyals et al. 2015."""
