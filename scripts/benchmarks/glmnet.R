# glmnet's process, speaking the protocol of worker.py. Needs the packages glmnet and jsonlite.
# R holds only column-major doubles, so other arrays are converted before the clock starts.
suppressMessages(library(glmnet))
glmnet.control(fdev = 0, devmax = 1)  # never end a path early

load_task <- function(folder) {
  task <- jsonlite::fromJSON(file.path(folder, "task.json"))
  read <- function(name) {
    path <- file.path(folder, name)
    type <- task$types[[name]]
    size <- if (type == "float64") 8 else 4
    readBin(path, if (type == "int32") "integer" else "double", file.size(path) / size, size)
  }
  task$X <- if (task$layout == "sparse") {
    new("dgCMatrix", x = read("data"), i = read("indices"), p = read("indptr"), Dim = task$shape)
  } else {
    matrix(read("data"), task$shape[1], byrow = task$layout == "C")
  }
  task$y <- drop(matrix(read("y"), task$shape[1], byrow = TRUE))
  if (task$loss == "cox") colnames(task$y) <- c("time", "status")
  if (!is.null(task$types$weights)) task$weights <- read("weights")
  task$folder <- folder
  task
}

FAMILIES <- c(squares = "gaussian", logistic = "binomial", poisson = "poisson", cox = "cox",
              multinomial = "multinomial", responses = "mgaussian")

fit <- function(task, tol, X = task$X, y = task$y, penalties = task$penalties) {
  bound <- if (is.null(task$bound)) Inf else task$bound
  # Covariance updates pay off only along a path on tall data. 500 is glmnet's own limit.
  type <- if (ncol(X) < min(nrow(X), 500) && length(penalties) > 1) "covariance" else "naive"
  glmnet(X, y, FAMILIES[[task$loss]], cox.ties = "breslow", weights = task$weights, alpha = task$l1_ratio, lambda = penalties,
         standardize = task$standardize, intercept = task$intercept, lower.limits = -bound,
         upper.limits = bound, type.gaussian = type, thresh = tol, maxit = 1e8)
}

rows <- function(y, chosen) if (is.matrix(y)) y[chosen, ] else y[chosen]

# The chosen rows' total at each penalty, as in losses.py.
deviances <- function(task, model, chosen) {
  y <- rows(task$y, chosen)
  eta <- predict(model, task$X[chosen, ])
  clipped <- function(terms) pmin(pmax(terms, 1e-5), -log(1e-5))
  2 * colSums(switch(task$loss,
    squares = (y - eta)^2 / 2,
    logistic = clipped(log1p(exp(eta)) - y * eta),
    poisson = y * (log(pmax(y, 1)) - eta) - y + exp(eta),
    multinomial = apply(eta, 3, function(e) clipped(log(rowSums(exp(e))) - e[cbind(seq_along(y), y + 1)])),
    responses = apply(eta, 3, function(e) rowSums((y - e)^2) / 2),
    cox = {
      at_risk <- apply(exp(eta[order(-y[, 1]), ]), 2, cumsum)[rank(-y[, 1], ties.method = "max"), ]
      y[, 2] * (log(at_risk) - eta - log(pmax(ave(y[, 2], y[, 1], FUN = sum), 1)))
    }))
}

# cv.glmnet's work less its path on all rows, on two cores without a further package.
cross_validate <- function(task, tol) {
  folds <- (seq_len(nrow(task$X)) - 1) %% task$folds
  errors <- parallel::mclapply(unique(folds), mc.cores = 2, function(fold) {
    held <- folds == fold
    model <- fit(task, tol, task$X[!held, ], rows(task$y, !held))
    if (task$loss != "cox") return(deviances(task, model, held))
    deviances(task, model, TRUE) - deviances(task, model, !held)
  })
  curve <- Reduce(`+`, errors) / length(folds)
  fit(task, tol, penalties = task$penalties[which.min(curve)])
  curve
}

# Each predictor's intercept and coefficients, in a column for each penalty.
laid_out <- function(model) {
  if (inherits(model, "coxnet")) return(rbind(0, model$beta))
  blocks <- coef(model)
  if (is.list(blocks)) do.call(rbind, blocks) else blocks
}

# Compiled code cannot be interrupted, so a run past the limit is finished but not repeated.
serve <- function(task, request) {
  times <- c()
  clock <- if (request$cpu_time) function() sum(proc.time()[-3]) else function() as.numeric(Sys.time())
  while (length(times) < request$runs || sum(times) < request$budget) {
    start <- clock()
    answer <- if (task$work == "folds") cross_validate(task, request$tol) else fit(task, request$tol)
    times <- c(times, clock() - start)
    if (min(times) > request$limit) break
  }
  if (task$work != "folds") answer <- if (task$loss == "squares") answer$beta else laid_out(answer)
  writeBin(as.vector(as.matrix(answer)), file.path(task$folder, "answer"))
  list(seconds = min(times), version = format(packageVersion("glmnet")))
}

requests <- file("stdin", "r")
task <- NULL
while (length(line <- readLines(requests, 1))) {
  request <- jsonlite::fromJSON(line)
  reply <- tryCatch({
    if (!identical(task$folder, request$folder)) task <- load_task(request$folder)
    suppressWarnings(serve(task, request))
  }, error = function(error) list(error = conditionMessage(error)))
  cat(jsonlite::toJSON(reply, auto_unbox = TRUE, digits = NA), "\n")
  flush(stdout())
}
