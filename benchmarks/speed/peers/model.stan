// Every benchmark model in one program, so that it is compiled once. A part that a model lacks
// has size zero. The fields are those of `Problem`.
data {
  int<lower=1, upper=3> family;  // binary, multiclass, normal
  int<lower=0, upper=1> horseshoe, centred, has_lower, has_upper;
  int N, P, K, Q, G, n_below, n_above, n_entries;
  matrix[n_entries ? 0 : N, P] X;
  vector[n_entries] values;  // a sparse X, in compressed rows
  array[n_entries] int columns;
  array[n_entries ? N + 1 : 0] int row_starts;
  vector[n_entries ? P : 0] centre;
  matrix[Q ? N : 0, Q] noise_X;
  array[G] int n_levels;
  array[G, N] int level;  // numbered through all the groupings
  array[family == 3 ? 0 : N] int label;
  vector[family == 3 ? N : 0] y;
  real lower_bound, upper_bound;
  real coef_scale, intercept_scale, noise_prior_scale, hyperprior_scale, global_prior_scale;
  vector[2] slab_prior;
}
transformed data {
  int L = sum(n_levels);
  array[L] int grouping;
  for (g in 1:G) {
    grouping[sum(n_levels[:g - 1]) + 1:sum(n_levels[:g])] = rep_array(g, n_levels[g]);
  }
  int first = n_below + 1, last = N - n_above;
  int plain_mean = !(G || n_entries);
  matrix[plain_mean ? last - n_below : 0, P] X_observed;
  matrix[plain_mean ? n_below : 0, P] X_below;
  matrix[plain_mean ? n_above : 0, P] X_above;
  if (plain_mean) {
    X_observed = X[first:last];
    if (n_below) X_below = X[:n_below];
    if (n_above) X_above = X[last + 1:];
  }
}
parameters {
  matrix[P, K] z;
  vector[K] intercept;
  array[family == 3] real<lower=0> noise_scale;
  vector[Q] noise_coef;
  array[horseshoe] real<lower=0> global_scale, slab_variance;
  vector<lower=0>[horseshoe * P] local_scale;
  vector<lower=0>[G] group_scale;
  vector[L] group_raw;
}
transformed parameters {
  vector[centred ? 0 : L] group_scaled;
  if (!centred) group_scaled = group_scale[grouping] .* group_raw;
  vector[horseshoe * P] shrinkage;
  if (horseshoe) {
    shrinkage = inv_sqrt(inv_square(global_scale[1] * local_scale) + inv(slab_variance[1]));
  }
}
model {
  to_vector(z) ~ normal(0, coef_scale);
  intercept ~ normal(0, intercept_scale);
  noise_scale ~ normal(0, noise_prior_scale);
  noise_coef ~ std_normal();
  global_scale ~ cauchy(0, global_prior_scale * prod(noise_scale));
  slab_variance ~ inv_gamma(slab_prior[1], slab_prior[2]);
  local_scale ~ cauchy(0, 1);
  group_scale ~ normal(0, hyperprior_scale);
  if (centred) group_raw ~ normal(0, group_scale[grouping]);
  else group_raw ~ std_normal();

  vector[P] coef = horseshoe ? z[, 1] .* shrinkage : z[, 1];
  real b = intercept[1];
  if (family == 2) {
    label ~ categorical_logit_glm(X, intercept, z);
  } else if (n_entries) {
    label ~ bernoulli_logit(
      b - dot_product(centre, coef)
      + csr_matrix_times_vector(N, P, values, columns, row_starts, coef));
  } else if (G) {
    vector[L] group_intercept = centred ? group_raw : group_scaled;
    vector[N] shift = (b + group_intercept)[level[1]];
    for (g in 2:G) shift += group_intercept[level[g]];
    if (family == 1) label ~ bernoulli_logit_glm(X, shift, coef);
    else y ~ normal_id_glm(X, shift, coef, noise_scale[1]);
  } else if (family == 1) {
    label ~ bernoulli_logit_glm(X, b, coef);
  } else if (Q) {
    y ~ normal_id_glm(X, b, coef, noise_scale[1] * exp(noise_X * noise_coef));
  } else if (has_lower || has_upper) {
    vector[N] mu = b + X * coef;
    real sigma = noise_scale[1];
    y ~ normal(mu, sigma);
    if (has_lower && has_upper) {
      target += -log(Phi((upper_bound - mu) / sigma) - Phi((lower_bound - mu) / sigma));
    } else if (has_lower) {
      target += -normal_lcdf(mu | lower_bound, sigma);
    } else {
      target += -normal_lcdf(upper_bound | mu, sigma);
    }
  } else {
    y[first:last] ~ normal_id_glm(X_observed, b, coef, noise_scale[1]);
    if (n_below) target += normal_lcdf(y[:n_below] | b + X_below * coef, noise_scale[1]);
    if (n_above) target += normal_lcdf(b + X_above * coef | y[last + 1:], noise_scale[1]);
  }
}
