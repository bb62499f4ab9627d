# Simulates some tables and writes cv.glmnet's answers on them: Rscript glmnet.R > glmnet.json
#
# At its default threshold glmnet misses the optimum by about 1e-4 of lambda_max, and without a supplied
# grid it interpolates each fold's own path. So the threshold is tight, and the grid is passed back in.
suppressMessages({ library(glmnet); library(jsonlite) })
set.seed(20270104)

simulate <- function(n, p, folds) {
  x <- matrix(rnorm(n * p), n) + rnorm(n)
  x <- round(sweep(x, 2, rep_len(c(1, 10, 0.5, 3), p), "*") + rep(rep_len(c(0, 50, -2), p), each = n), 2)
  y <- round(drop(5 + x[, 1:4] %*% c(1.5, -0.2, 2, 0.1) + rnorm(n, sd = 1.5)), 2)
  list(x = x, y = y, weights = round(rexp(n) + 0.1, 2), folds = sample(rep_len(seq_len(folds), n)))
}
tables <- list(tall = simulate(63, 7, 5), wide = simulate(18, 45, 4))

with_response <- function(table, draw) {
  table$y <- draw(length(table$y), drop(scale(table$y)))
  table
}
classes <- function(n, signal) rbinom(n, 1, plogis(1.5 * signal))
counts <- function(n, signal) rpois(n, exp(1 + 0.7 * signal))
long <- simulate(420, 4, 4)
tables <- c(tables, list(
  classes = with_response(tables$tall, classes), counts = with_response(tables$tall, counts),
  wide_classes = with_response(simulate(30, 70, 3), classes), wide_counts = with_response(tables$wide, counts),
  long_classes = with_response(long, classes)
))

for_each_term <- function(given, default, count) {
  if (is.numeric(given)) return(rep(given, count))
  replace(rep(default, count), as.integer(sub("x", "", names(given))) + 1, as.numeric(given))
}

reference <- function(table, model = list(), weighted = FALSE, folds = NULL) {
  data <- tables[[table]]
  folds <- folds %||% data$folds
  terms <- ncol(data$x)
  shared <- list(
    x = data$x, y = data$y, weights = if (weighted) data$weights else rep(1, length(data$y)),
    alpha = model$alpha %||% 1, standardize = model$standardize %||% TRUE, intercept = model$intercept %||% TRUE,
    family = model$family %||% "gaussian", penalty.factor = for_each_term(model$penalty_factors, 1, terms),
    lower.limits = for_each_term(model$lower, -Inf, terms), upper.limits = for_each_term(model$upper, Inf, terms),
    control = list(thresh = 1e-24, maxit = 1e8)
  )
  grid <- model$lambdas
  if (!is.numeric(grid)) {
    own <- list(nlambda = grid$count %||% 100)
    own$lambda.min.ratio <- grid$min_ratio
    grid <- do.call(glmnet, c(shared, own))$lambda
  }
  # Supplying a grid also gives ridge its true first point, where glmnet's own grid has the null model.
  tuning <- list(lambda = grid, foldid = folds, type.measure = model$measure %||% "default", relax = isTRUE(model$relax))
  cv <- suppressWarnings(do.call(cv.glmnet, c(shared, tuning)))
  select <- model$select %||% "min"
  if (isTRUE(model$relax)) {
    estimates <- as.vector(coef(cv, s = paste0("lambda.", select), gamma = paste0("gamma.", select)))
    blend <- match(cv$relaxed[[paste0("gamma.", select)]], cv$relaxed$gamma)
    cv <- c(cv$relaxed$statlist[[blend]], cv$relaxed[c("lambda.min", "lambda.1se")])
  } else {
    estimates <- as.vector(coef(cv, s = paste0("lambda.", select)))
  }
  list(
    table = table, model = if (length(model)) model else setNames(list(), character()), weighted = weighted,
    folds = folds, lambda = cv$lambda, cv_error = cv$cvm, cv_std_error = cv$cvsd, lambda_min = cv$lambda.min,
    lambda_1se = cv$lambda.1se, coefficients = if (shared$intercept) estimates else estimates[-1]
  )
}

short <- list(count = 20)
cases <- list(
  defaults = reference("tall"),
  one_standard_error = reference("tall", list(select = "1se", lambdas = short)),
  weights = reference("tall", list(lambdas = short), weighted = TRUE),
  absolute_error = reference("tall", list(measure = "mae", lambdas = short), weighted = TRUE),
  elastic_net = reference("tall", list(alpha = 0.3, lambdas = short), weighted = TRUE),
  ridge = reference("tall", list(alpha = 0, lambdas = short)),
  unstandardized = reference("tall", list(alpha = 0.6, standardize = FALSE, lambdas = short)),
  no_intercept = reference("tall", list(alpha = 0.6, intercept = FALSE, lambdas = short)),
  penalty_factors = reference("tall", list(alpha = 0.8, penalty_factors = list(x1 = 0, x2 = 3), lambdas = short)),
  supplied_grid = reference("tall", list(lambdas = c(0.01, 5, 0.3, 0.05))),
  own_ratio = reference("tall", list(lambdas = list(count = 12, min_ratio = 0.05))),
  leave_one_out = reference("tall", list(lambdas = short), weighted = TRUE, folds = 1:63),
  small_folds = reference("tall", list(lambdas = short), weighted = TRUE, folds = rep_len(1:25, 63)),
  wide = reference("wide"),
  wide_elastic_net = reference("wide", list(alpha = 0.05, lambdas = short), weighted = TRUE),
  wide_ridge = reference("wide", list(alpha = 0, lambdas = short), weighted = TRUE),
  wide_penalty_factors = reference("wide", list(penalty_factors = list(x0 = 0, x5 = 2), lambdas = short)),
  bounds = reference("tall", list(lower = 0, upper = list(x0 = 1, x2 = 0.5), lambdas = c(2, 0.5, 0.1, 0.01))),
  wide_bounds = reference("wide", list(alpha = 0.5, lower = -0.05, upper = 0.2, lambdas = short)),
  relaxed = reference("tall", list(relax = TRUE, lambdas = short), weighted = TRUE),
  relaxed_simplest = reference("tall", list(relax = TRUE, select = "1se", lambdas = short)),
  binomial = reference("classes", list(family = "binomial")),
  binomial_class = reference("classes", list(family = "binomial", measure = "class", lambdas = short), TRUE),
  binomial_auc = reference("classes", list(family = "binomial", measure = "auc", lambdas = short), TRUE),
  binomial_options = reference("classes", list(
    family = "binomial", alpha = 0.4, standardize = FALSE, penalty_factors = list(x1 = 0), lambdas = short
  )),
  binomial_no_intercept = reference("classes", list(family = "binomial", intercept = FALSE, lambdas = short)),
  binomial_bounds = reference("classes", list(family = "binomial", lower = -0.05, upper = 0.3, lambdas = short)),
  binomial_relaxed = reference("long_classes", list(family = "binomial", relax = TRUE, lambdas = short)),
  binomial_wide = reference("wide_classes", list(family = "binomial", lambdas = short)),
  poisson = reference("counts", list(family = "poisson")),
  poisson_elastic_net = reference("counts", list(family = "poisson", alpha = 0.3, measure = "mae", lambdas = short), TRUE),
  poisson_small_folds = reference("counts", list(family = "poisson", lambdas = short), folds = rep_len(1:35, 63)),
  poisson_wide_ridge = reference("wide_counts", list(family = "poisson", alpha = 0, lambdas = short))
)

entries <- function(items) {
  paste0('"', names(items), '": ', sapply(items, toJSON, auto_unbox = TRUE, digits = I(12)), collapse = ",\n")
}
cat(sprintf(
  '{"glmnet": "%s",\n"tables": {\n%s\n},\n"cases": {\n%s\n}}\n', packageVersion("glmnet"), entries(tables), entries(cases)
))
