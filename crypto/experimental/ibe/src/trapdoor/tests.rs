use super::*;

static KEY: std::sync::LazyLock<(Trapdoor, Poly)> =
    std::sync::LazyLock::new(|| Trapdoor::generate_vartime(&mut Xof::new("test", &[])));

#[test]
fn trapdoors_solve_the_ntru_equation_over_the_integers() {
    for seed in 0..3 {
        let (key, _) = Trapdoor::generate_vartime(&mut Xof::new("test", &[&[seed]]));
        let mut determinant = vec![0i64; N];
        for (i, j) in (0..N).flat_map(|i| (0..N).map(move |j| (i, j))) {
            let term = i64::from(key.f[i]) * i64::from(key.big_g[j])
                - i64::from(key.g[i]) * i64::from(key.big_f[j]);
            determinant[(i + j) % N] += if i + j < N { term } else { -term };
        }
        assert_eq!(determinant[0], i64::from(Q));
        assert_eq!(determinant[1..], [0; N - 1]);
    }
}

#[test]
fn every_integer_is_drawn_above_the_smoothing_parameter() {
    let mut deviations = Vec::new();
    let target = Poly::uniform_vartime(&mut Xof::new("test", &[]));
    KEY.0.sample(&target, &mut |center, deviation| {
        deviations.push(deviation);
        center.round()
    });
    assert_eq!(deviations.len(), 2 * N);
    assert!(deviations.iter().all(|&deviation| deviation >= SMOOTHING));
    // The Gram-Schmidt lengths multiply to the lattice's volume, q^N.
    let log_volume: f64 = deviations.iter().map(|d| (VARIANCE.sqrt() / d).ln()).sum();
    assert!((log_volume - N as f64 * f64::from(Q).ln()).abs() < 1e-6);
}

#[test]
fn integers_follow_the_discrete_gaussian() {
    const DRAWS: usize = 100_000;
    let coins = &mut Xof::new("test", &[]);
    for (center, deviation) in [(0.0, 1.3), (-7.3, 1.3), (0.5, 1.8), (1000.9, 1.55)] {
        // Nine cells around the center, of which the outer two take the tails.
        let cell = |z: f64| ((z - f64::round(center)).clamp(-4.0, 4.0) + 4.0) as usize;
        let (mut expected, mut seen) = ([0.0; 9], [0.0; 9]);
        for z in (-40..=40).map(|step| f64::from(step) + f64::round(center)) {
            let density = f64::exp(-((z - center) / deviation).powi(2) / 2.0);
            expected[cell(z)] += DRAWS as f64 * density / deviation / std::f64::consts::TAU.sqrt();
        }
        (0..DRAWS).for_each(|_| seen[cell(gaussian::integer(center, deviation, coins))] += 1.0);
        let cells = seen.iter().zip(expected);
        let chi_squared: f64 = cells.map(|(seen, due)| (seen - due).powi(2) / due).sum();
        // With eight degrees of freedom, 32 is passed once in 10,000 times.
        assert!(chi_squared < 32.0, "{center}, {deviation}: {chi_squared}");
    }
}

/// How far 200 keys are from a spherical Gaussian, in standard errors of the worst statistic.
///
/// A sampler leaks by the shape of its output in the secret basis. So at each root of x^N + 1 a
/// key is split into its parts along the first row and across it. All 1,024 parts must have mean
/// zero and the same variance, and the coefficients must have a Gaussian's fourth moment.
fn departure(mut draw: impl FnMut(&Poly) -> Poly) -> f64 {
    const KEYS: f64 = 200.0;
    let (trapdoor, h) = &*KEY;
    let (f, g) = (Fft::of_integers(&trapdoor.f), Fft::of_integers(&trapdoor.g));
    let targets = &mut Xof::new("targets", &[]);
    let mut powers = [[0.0; N]; 2];
    let mut sums = [[Complex::real(0.0); N]; 2];
    let (mut second, mut fourth) = (0.0, 0.0);
    for _ in 0..KEYS as usize {
        let target = Poly::uniform_vartime(targets);
        let s2 = draw(&target);
        let s1 = target.sub(&s2.ntt().mul(&h.ntt()).into_poly());
        for c in s1.centered().chain(s2.centered()).map(f64::from) {
            (second, fourth) = (second + c.powi(2), fourth + c.powi(4));
        }
        let [s1, s2] = [s1, s2].map(|s| Fft::of_integers(&s.centered().collect::<Vec<_>>()));
        for at in 0..N {
            let (f, g, s1, s2) = (f.0[at], g.0[at], s1.0[at], s2.0[at]);
            let unit = ((f.norm_squared() + g.norm_squared()) * N as f64 * VARIANCE).sqrt();
            let parts = [s1 * g.conjugate() - s2 * f.conjugate(), s1 * f + s2 * g];
            for (side, part) in parts.map(|part| part.over(unit)).into_iter().enumerate() {
                powers[side][at] += part.norm_squared();
                sums[side][at] = sums[side][at] + part;
            }
        }
    }
    // Conjugate roots repeat each other, so a side has N/2 independent parts.
    let score = |values: [f64; N], mean: f64, variance: f64| {
        (values.iter().sum::<f64>() / N as f64 - mean) / (variance / (N / 2) as f64).sqrt()
    };
    let count = KEYS * 2.0 * N as f64;
    let mut scores = vec![(fourth * count / (second * second) - 3.0) / (24.0 / count).sqrt()];
    for (powers, sums) in powers.into_iter().zip(sums) {
        scores.extend([
            score(powers, KEYS, KEYS),
            score(powers.map(|power| (power - KEYS).powi(2) / KEYS), 1.0, 2.0),
            score(sums.map(|sum| sum.norm_squared() / KEYS), 1.0, 1.0),
        ]);
    }
    scores.into_iter().map(f64::abs).fold(0.0, f64::max)
}

#[test]
fn extracted_keys_are_spherical_gaussians() {
    let coins = &mut Xof::new("coins", &[]);
    let departure = departure(|target| KEY.0.preimage_vartime(target, coins));
    assert!(departure < 4.0, "{departure}");
}

#[test]
fn wrong_samplers_fail_the_same_test() {
    type Wrong = fn(f64, f64, &mut Xof) -> f64;
    let samplers: [(&str, Wrong); 5] = [
        ("nearest plane", |center, _, _| center.round()),
        ("one width for all vectors", |center, _, coins| {
            gaussian::integer(center, QUALITY * SMOOTHING, coins)
        }),
        ("3% too narrow", |center, deviation, coins| {
            gaussian::integer(center, 0.97 * deviation, coins)
        }),
        ("center rounded", |center, deviation, coins| {
            gaussian::integer(center.round(), deviation, coins)
        }),
        ("center shifted", |center, deviation, coins| {
            gaussian::integer(center + 0.2, deviation, coins)
        }),
    ];
    for (name, sampler) in samplers {
        let coins = &mut Xof::new("coins", &[]);
        let integer = &mut |center, deviation| sampler(center, deviation, coins);
        let departure = departure(|target| KEY.0.sample(target, integer).1);
        assert!(departure > 8.0, "{name}: {departure}");
    }
}
