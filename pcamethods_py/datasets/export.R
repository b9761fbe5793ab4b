# Writes the CSV files beside this script from the R package pcaMethods. Run it from this folder.
suppressMessages(library(pcaMethods))
files <- c(metaboliteData = "metabolite_data", metaboliteDataComplete = "metabolite_data_complete", helix = "helix")
for (name in names(files)) {
  values <- get(data(list = name))
  text <- ifelse(is.na(values), NA, sprintf("%.15g", values))
  stopifnot(identical(as.numeric(text), as.vector(values)))
  write.csv(text, paste0(files[[name]], ".csv"), na = "", quote = integer(0))
}
