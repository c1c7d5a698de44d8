# The field's usual analyses, for benchmark_dlnm.py, which passes the folder of their tables.
# Prints name, rate ratio, its 95% bounds, and the seconds that the fit took.
suppressMessages({
  library(dlnm)
  library(splines)
})

table_of <- function(name) {
  days <- read.csv(file.path(commandArgs(TRUE), paste0(name, ".csv")))
  transform(days, day = seq_along(date), weekday = factor(seq_along(date) %% 7))
}

fitted_model <- function(formula, days) {
  seconds <- system.time(model <- glm(formula, quasipoisson, days, na.action = na.exclude))
  model$seconds <- seconds[["elapsed"]]
  model
}

show <- function(name, ratios, model) cat(name, ratios, model$seconds, sep = "\t", fill = 200)

show_slope <- function(name, model, term) {
  show(name, exp(10 * (coef(model)[term] + c(0, -1.96, 1.96) * sqrt(vcov(model)[term, term]))), model)
}

show_total <- function(name, total, model) {
  show(name, c(total$allRRfit, total$allRRlow, total$allRRhigh), model)
}

chicago <- table_of("chicago")
heat <- crossbasis(
  chicago$temp, 21, list(knots = quantile(chicago$temp, c(0.1, 0.75, 0.9))),
  list(knots = logknots(21, 3))
)
usual <- death ~ heat + ns(day, 7 * 14) + weekday
model <- fitted_model(usual, chicago)
show_total("Chicago, -15 °C", crosspred(heat, model, at = -15, cen = 21), model)
show_total("Chicago, 29 °C", crosspred(heat, model, at = 29, cen = 21), model)
show_slope("Chicago, pm10", fitted_model(update(usual, . ~ . + pm10), chicago), "pm10")
model <- fitted_model(update(usual, . ~ . + pm10 + o3), chicago)
show_slope("Chicago, pm10 with o3", model, "pm10")
show_slope("Chicago, o3 with pm10", model, "o3")
show_slope("Chicago, pm10 on resp", fitted_model(update(usual, resp ~ . + pm10), chicago), "pm10")

london <- table_of("london")
deciles <- cut(london$temperature, quantile(london$temperature, 0:10 / 10), include.lowest = TRUE)
model <- fitted_model(numdeaths ~ ozone + bs(day, 35) + deciles, london)
show_slope("London, ozone", model, "ozone")
# The published model holds only that day's temperature fixed. Ours takes its lags too.
heat <- crossbasis(
  london$temperature, 21, list(knots = quantile(london$temperature, c(0.1, 0.75, 0.9))),
  list(knots = logknots(21, 3))
)
model <- fitted_model(numdeaths ~ ozone + bs(day, 35) + heat + weekday, london)
show_slope("London, ozone, given temperature's lags", model, "ozone")

uvira <- table_of("uvira")
water <- crossbasis(uvira$volume, 12, list(fun = "lin"), list(fun = "poly", degree = 2, intercept = FALSE))
usual <- cholera ~ water + bs(day, 64) + weekday + rain
left <- residuals(fitted_model(usual, uvira), "deviance")
earlier <- embed(c(NA, NA, left), 3)[, -1]
model <- fitted_model(update(usual, . ~ . + earlier), uvira)
show_total("Uvira, no water", crosspred(water, model, at = 0, cen = 4790), model)
