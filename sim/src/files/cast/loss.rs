//! The signal-to-noise ratio of a cast.

/// The sums of the squares of the values and of their errors, where both value and result are finite.
#[derive(Clone, Copy, Default)]
pub(super) struct Power {
    signal: f64,
    noise: f64,
}

impl Power {
    pub fn add(&mut self, value: f64, result: f64) {
        if (value - result).is_finite() {
            self.signal += value * value;
            self.noise += (value - result) * (value - result);
        }
    }

    /// `results` are on the scale of `values` times `factor`. Sums in `f32` lanes unless something overflows.
    pub fn add_singles(&mut self, values: &[f32], results: &[f32], factor: f32) {
        let (mut signal, mut noise) = ([0.0_f32; 16], [0.0_f32; 16]);
        let ((groups, rest), (result_groups, rest_results)) =
            (values.as_chunks::<16>(), results.as_chunks::<16>());
        for (values, results) in groups.iter().zip(result_groups) {
            let scaled = values.map(|value| value * factor);
            signal = std::array::from_fn(|lane| signal[lane] + scaled[lane] * scaled[lane]);
            noise = std::array::from_fn(|lane| {
                noise[lane] + (scaled[lane] - results[lane]) * (scaled[lane] - results[lane])
            });
        }
        let [signal, noise] = std::hint::black_box([signal, noise])
            .map(|lanes| lanes.into_iter().map(f64::from).sum::<f64>());
        let is_sound = (signal + noise).is_finite() && signal > 1e-20;
        let (values, results) = if is_sound {
            (rest, rest_results)
        } else {
            (values, results)
        };
        if is_sound {
            (self.signal, self.noise) = (self.signal + signal, self.noise + noise);
        }
        values.iter().zip(results).for_each(|(&value, &result)| {
            self.add(f64::from(value) * f64::from(factor), result.into())
        });
    }

    pub fn decibels(self) -> Option<f64> {
        (self.signal > 0.0)
            .then(|| 10.0 * (self.signal / self.noise).log10())
            .filter(|decibels| !decibels.is_nan())
    }
}
