# Simulates a table and writes gam's answers on it: Rscript mgcv.R > mgcv.json
suppressMessages({ library(mgcv); library(jsonlite) })
set.seed(20270105)

n <- 120
data <- data.frame(
  a = round(rnorm(n, 5, 2.5), 2), b = round(runif(n), 1), c = round(rexp(n), 2),
  g = sample(c("p", "q", "r"), n, TRUE), w = round(rexp(n) + 0.2, 1)
)
data$y <- with(data, round(3 * sin(a) + 4 * cos(5 * b) + 0.8 * c + 2 * (g == "q") + rnorm(n) / sqrt(w), 2))
new <- data.frame(a = c(-4, 1.5, 5, 7.7, 15), b = c(0.35, -0.5, 1, 0.62, 1.4), c = 0:4, g = c("p", "q", "r", "p", "q"))

reference <- function(smooths, linear = NULL, weighted = FALSE, criterion = "gcv", gamma = 1) {
  columns <- sapply(smooths, `[[`, "column")
  sizes <- sapply(smooths, function(each) each[["k"]] %||% if (is.null(each$knots)) 10 else length(each$knots))
  terms <- sprintf('s(%s, bs = "%s", k = %g)', columns, sapply(smooths, function(each) each$basis %||% "cr"), sizes)
  given <- sapply(smooths, function(each) each$sp %||% -1)
  data$used <- if (weighted) data$w else 1
  fit <- gam(
    reformulate(c(terms, linear), "y"), data = data, weights = used, sp = given, gamma = gamma,
    knots = Filter(Negate(is.null), setNames(lapply(smooths, function(each) sort(each$knots)), columns)),
    method = if (criterion == "gcv") "GCV.Cp" else "REML"
  )
  predicted <- predict(fit, new, se.fit = TRUE)
  plain <- seq_len(fit$nsdf)
  list(
    model = list(kind = "spline", smooths = smooths, criterion = criterion, gamma = gamma),
    predictors = I(c(columns, linear)), weighted = weighted,
    edf = sum(fit$edf), sigma = sqrt(fit$sig2), gcv = n * fit$deviance / (n - gamma * sum(fit$edf))^2,
    sp = I(replace(given, given < 0, fit$sp)), knots = lapply(fit$smooth, function(each) unname(each$xp)),
    smooth_edf = I(sapply(fit$smooth, function(each) sum(fit$edf[each$first.para:each$last.para]))),
    estimate = I(unname(coef(fit)[plain])), std_error = I(sqrt(diag(fit$Vp))[plain]),
    mean = as.numeric(predicted$fit), mean_std_error = as.numeric(predicted$se.fit)
  )
}

a <- list(column = "a")
b <- list(column = "b", k = 7)
cases <- list(
  gcv = reference(list(a)),
  reml_gamma = reference(list(c(a, k = 20)), weighted = TRUE, criterion = "reml", gamma = 1.4),
  gcv_gamma = reference(list(c(a, k = 20)), "b", gamma = 1.4),
  three_knots = reference(list(list(column = "b", k = 3))),
  knots_inside_the_data = reference(list(list(column = "a", knots = c(6, 2, 3.5, 8, 4)))),
  knots_beyond_the_data = reference(list(list(column = "b", knots = c(-1, 0.2, 0.4, 0.7, 3)))),
  unpenalised = reference(list(c(a, sp = 0), b)),
  categorical = reference(list(a), c("c", "g"), weighted = TRUE),
  additive_gcv = reference(list(a, b), c("c", "g"), weighted = TRUE),
  additive_reml = reference(list(a, b), c("c", "g"), weighted = TRUE, criterion = "reml"),
  one_sp_given = reference(list(c(a, sp = 25), b), "g", criterion = "reml"),
  cs = reference(list(c(a, basis = "cs"), c(b, basis = "cs")), "g", criterion = "reml")
)
line <- function(value) toJSON(value, digits = I(13), auto_unbox = TRUE, dataframe = "columns")
cat(
  '{"mgcv": "', packageDescription("mgcv")$Version, '",\n"table": ', line(data), ',\n"new": ', line(new),
  ',\n"cases": {\n', paste0('"', names(cases), '": ', sapply(cases, line), collapse = ",\n"), "\n}}\n", sep = ""
)
