# Times R's pca() up to the completed data. Arguments: method, components, rows, columns, file in, file out.
suppressMessages(library(pcaMethods))
given <- commandArgs(trailingOnly = TRUE)
shape <- as.integer(given[3:4])
x <- matrix(readBin(given[5], "double", prod(shape)), shape[1], byrow = TRUE)
x[is.nan(x)] <- NA
complete <- function(x, k) completeObs(pca(x, given[1], nPcs = k, verbose = FALSE))
set.seed(1)
invisible(complete(matrix(c(NA, rnorm(59)), 10), 2))
times <- c()
while (length(times) < 15 && sum(times) < 1.5) {
  start <- Sys.time()
  completed <- complete(x, as.integer(given[2]))
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
writeBin(c(min(times), t(completed)), given[6])
