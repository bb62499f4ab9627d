source(file.path(dirname(sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE))), "stopwatch.R"))
suppressMessages(library(glmnet))
y <- numbers("y")
x <- matrix(numbers("x"), length(y))
folds <- numbers("folds")
lambdas <- numbers("lambdas")
# A setting is a family and, perhaps, one of its algorithms.
parts <- strsplit(setting, ", ")[[1]]
options <- list(x = quote(x), y = quote(y), lambda = lambdas, foldid = folds, family = parts[1])
if (length(parts) > 1) options[[if (parts[1] == "gaussian") "type.gaussian" else "type.logistic"]] <- parts[2]
report(function() do.call(cv.glmnet, options))
