# pROC's results on data/wisconsin.csv, for test_against_proc.py. From the project's root:
#   Rscript tests/inference/proc_wisconsin.R > tests/inference/proc_wisconsin.csv
suppressMessages(library(pROC))
options(pROCProgress = list(name = "none"))
wisconsin <- read.csv("data/wisconsin.csv")
samples <- list(all = wisconsin, small = wisconsin[seq(1, nrow(wisconsin), by = 15), ])
markers <- c("mean_radius", "mean_texture", "mean_smoothness", "worst_symmetry")

fit_roc <- function(rows, marker) {
  roc(rows$diagnosis, rows[[marker]], levels = c("benign", "malignant"), direction = "<")
}
compute_partial_auc <- function(r, focus, correct) {
  auc(r, partial.auc = c(0.8, 1), partial.auc.focus = focus, partial.auc.correct = correct)
}

cat("sample,marker,quantity,value\n")
for (sample in names(samples)) for (marker in markers) {
  r <- fit_roc(samples[[sample]], marker)
  other <- fit_roc(samples[[sample]], "area_error")
  paired <- roc.test(r, other, paired = TRUE)
  unpaired <- suppressWarnings(roc.test(r, other, paired = FALSE))
  rows <- samples[[sample]]
  radius_class <- factor(findInterval(rows$worst_radius, c(13, 18)))
  by_class <- cbind("0" = -rows[[marker]], "1" = rows$area_error, "2" = rows$mean_radius)
  best <- coords(r, "best")
  results <- c(
    auc = auc(r), variance = var(r), low = ci.auc(r)[1], high = ci.auc(r)[3],
    partial_fpr = compute_partial_auc(r, "specificity", FALSE),
    partial_tpr = compute_partial_auc(r, "sensitivity", FALSE),
    standardized_fpr = compute_partial_auc(r, "specificity", TRUE),
    youden = max(best$sensitivity + best$specificity) - 1,
    sensitivity_at_90 = coords(r, 0.9, input = "specificity")$sensitivity,
    specificity_at_90 = coords(r, 0.9, input = "sensitivity")$specificity,
    paired_z = unname(paired$statistic), paired_p = paired$p.value,
    paired_low = paired$conf.int[1], unpaired_p = unpaired$p.value,
    power = power.roc.test(r)$power, covariance = cov(r, other),
    venkatraman = unname(roc.test(r, other, method = "venkatraman", boot.n = 1)$statistic),
    venkatraman_groups = unname(suppressWarnings(
      roc.test(r, other, method = "venkatraman", paired = FALSE, boot.n = 1)
    )$statistic),
    pilot_power = power.roc.test(r, other)$power,
    pilot_cases = power.roc.test(r, other, power = 0.9)$ncases,
    pilot_alpha = power.roc.test(r, other, power = 0.9, sig.level = NULL)$sig.level,
    alpha = power.roc.test(r, power = 0.99, sig.level = NULL)$sig.level,
    ordered_classes = multiclass.roc(radius_class, rows[[marker]], direction = "<")$auc,
    class_scores = multiclass.roc(radius_class, by_class)$auc,
    unlist(coords(r, median(rows[[marker]]), ret = c("tp", "fp", "ppv", "npv", "accuracy")))
  )
  cat(sprintf("%s,%s,%s,%.17g\n", sample, marker, names(results), results), sep = "")
}
