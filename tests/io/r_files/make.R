# Run in this folder: Rscript make.R. Last run with R 4.2.2, Biobase 2.58 and SummarizedExperiment 1.28.
suppressMessages({library(Biobase); library(SummarizedExperiment)})

values <- matrix(c(1.5, NA, 3, 4, 5, 6.25), 3, dimnames = list(c("s1", "s2", "s3"), c("g1", "NA")))
samples <- data.frame(group = factor(c("wt", "ko", "wt")), dose = factor(c(0.5, 1, 2)),
                      day = as.Date("2024-05-01") + 0:2, row.names = rownames(values))
saveRDS(values, "matrix.rds", compress = "xz")
saveRDS(cbind(samples, as.data.frame(values)), "frame.rds")
saveRDS(ExpressionSet(t(values), AnnotatedDataFrame(samples)), "eset.rds")
saveRDS(SummarizedExperiment(list(logs = t(values), doubled = 2 * t(values)), colData = samples), "experiment.rds")

title <- "Cold stress"
turned <- t(values)
counts <- matrix(c(1L, NA, 3L, 4L), 2)
stray <- data.frame(a = c("1.5", "low", "3"), b = c(4, 5, 6))
save(title, turned, counts, stray, file = "several.rda")
