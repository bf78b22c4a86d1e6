//! Charts, as SVG that stretches to its box. The content security policy allows attributes, but no inline style.

use maud::{Html, html};

use super::Tone;

/// A stretch of a horizontal scale.
#[derive(Clone, Copy)]
pub struct Scale {
    pub from: i64,
    pub to: i64,
}

impl Scale {
    fn share(self, at: i64) -> f64 {
        ((at - self.from) as f64 / (self.to - self.from).max(1) as f64).clamp(0.0, 1.0)
    }

    /// A block from `start` to `end`, never too thin to see, between two shares of the height.
    pub fn block(self, (start, end): (i64, i64), rows: (f64, f64), tone: Tone, label: &str) -> Html {
        let left = self.share(start).min(0.998);
        let width = (self.share(end) - left).max(0.002);
        html! {
            rect.(tone) x=(percent(left)) width=(percent(width)) y=(percent(rows.0)) height=(percent(rows.1 - rows.0)) {
                title { (label) }
            }
        }
    }

    /// Five labels, evenly spaced from end to end.
    pub fn axis(self, label: impl Fn(i64) -> String) -> Html {
        html! { div.axis { @for step in 0..5 { span { (label(self.from + (self.to - self.from) * step / 4)) } } } }
    }
}

fn percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

/// The whole height of a chart.
pub const FULL: (f64, f64) = (0.0, 1.0);

/// One bar, divided among `parts` of a `total`.
pub fn meter(total: u64, parts: &[(Tone, u64, &str)]) -> Html {
    let (scale, mut start) = (Scale { from: 0, to: total as i64 }, 0);
    let blocks = parts.iter().filter(|(_, amount, _)| *amount > 0).map(|(tone, amount, name)| {
        start += *amount as i64;
        scale.block((start - *amount as i64, start), FULL, *tone, &format!("{amount} {name}"))
    });
    html! { svg.meter role="img" { @for block in blocks { (block) } } }
}

pub fn legend(entries: &[(Tone, &str)]) -> Html {
    html! { ul.legend { @for (tone, name) in entries { li.(tone) { (name) } } } }
}
