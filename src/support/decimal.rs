//! Floats to and from text. In wasm the engine does the work, which spares the download the standard library's tables.

#[cfg(target_arch = "wasm32")]
mod platform {
    use js_sys::Number;
    pub use js_sys::parse_float as read;

    pub fn exponential(value: f64, decimals: u8) -> String {
        Number::from(value).to_exponential(decimals).map(String::from).unwrap_or_default()
    }

    pub fn positional(value: f64) -> String {
        Number::from(value).to_string_with_radix(10).map(String::from).unwrap_or_default()
    }
}

#[cfg(not(target_arch = "wasm32"))]
mod platform {
    pub fn read(digits: &str) -> f64 {
        digits.parse().unwrap_or(f64::NAN)
    }

    pub fn exponential(value: f64, decimals: u8) -> String {
        format!("{value:.*e}", decimals.into())
    }

    pub fn positional(value: f64) -> String {
        value.to_string()
    }
}

/// The nearest float to a literal without a sign.
pub fn read(literal: &str) -> f64 {
    read_short(literal).unwrap_or_else(|| platform::read(&literal.replace('_', "")))
}

/// Up to 15 digits and their power of ten are exact in `f64`, so one division rounds them correctly.
fn read_short(digits: &str) -> Option<f64> {
    let (mut whole, mut scale, mut step) = (0.0, 1.0, 1.0);
    for byte in Some(digits).filter(|digits| digits.len() <= 16)?.bytes() {
        match byte {
            b'.' => step = 10.0,
            b'0'..=b'9' => (whole, scale) = (whole * 10.0 + f64::from(byte - b'0'), scale * step),
            _ => return None,
        }
    }
    Some(whole / scale)
}

/// As the language writes it, in the fewest digits that give the same `f64`, or with `is_single` the same `f32`.
pub fn write(value: f64, is_single: bool) -> String {
    let size = value.abs();
    let is_same = |text: &String| {
        if is_single { platform::read(text) as f32 == size as f32 } else { platform::read(text) == size }
    };
    let digits = match (0..17)
        .filter(|_| size.is_finite())
        .map(|decimals| platform::exponential(size, decimals))
        .find(is_same)
    {
        None if size.is_nan() => return "nan".into(),
        None => "inf".into(),
        Some(text) => match platform::read(&text) {
            short @ (0.0 | 1e-4..1e16) => platform::positional(short),
            _ => text.replace('+', ""),
        },
    };
    if value.is_sign_negative() { format!("-{digits}") } else { digits }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_writes_what_the_standard_library_does() {
        for value in [0.0, -0.0, 1.0, 0.1, -2.5, 1e-4, 9e-5, 1e15, 1e16, 1.0 / 3.0, 1e-45, 3e38, f64::NEG_INFINITY] {
            let single = value as f32;
            assert_eq!(super::write(value, false), format!("{value:?}").trim_end_matches(".0"));
            assert_eq!(super::write(single.into(), true), format!("{single:?}").trim_end_matches(".0"));
        }
    }
}
