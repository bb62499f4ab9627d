# Time locfit. The setting is KERNEL,DEGREE,WHERE: it fits at all "rows", or at a "few" points and interpolates.
# It searches the spans, or bandwidths, as gcvplot does. With points `new`, it then fits at those, with standard errors.
source(file.path(dirname(sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE))), "stopwatch.R"))
suppressMessages(library(locfit))
setting <- strsplit(setting, ",")[[1]]
kernel <- c(gaussian = "gauss", tricube = "tricube", epanechnikov = "epan")[[setting[1]]]
degree <- as.numeric(setting[2])
where <- if (setting[3] == "rows") dat() else rbox()
x <- numbers("x")
y <- numbers("y")
w <- if (length(numbers("w"))) numbers("w") else 1
windows <- c(as.list(numbers("spans")), lapply(numbers("bandwidth"), function(bandwidth) c(0, bandwidth)))
new <- numbers("new")

times <- c()
while (sum(times) < as.numeric(arguments[4])) {
  start <- Sys.time()
  scores <- sapply(windows, function(window) {
    gcv(x, y, weights = w, alpha = window, deg = degree, kern = kernel, ev = where, maxk = 1000)[["gcv"]]
  })
  best <- which.min(scores)
  if (length(new)) {
    fit <- locfit.raw(x, y, weights = w, alpha = windows[[best]], deg = degree, kern = kernel, ev = new)
    predict(fit, where = "fitp", se.fit = TRUE)
  }
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat(sprintf('{"seconds": %.9g, "gcv": %.12g}\n', sort(times)[ceiling(length(times) / 2)], scores[best]))
