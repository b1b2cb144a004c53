//! Draws a training run's loss and speed by step.

use std::path::Path;

use anyhow::Result;
use maud::{Markup, html};
use serde_json::Value;

use super::html::figure;
use crate::job::files;

const CURVES: [(&str, &str); 4] = [
    ("loss", "Training loss"),
    ("held_out_loss", "Held-out loss"),
    ("dev_f1", "Dev F1"),
    ("pieces_per_second", "Pieces per second"),
];
const MAX_POINTS: usize = 300;

pub fn of(folder: &Path) -> Result<Markup> {
    let path = folder.join("metrics.jsonl");
    let text = if path.exists() { files::read_text(&path)? } else { String::new() };
    let lines: Vec<Value> = text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let curve = |(key, caption): (&str, &str)| {
        let points: Vec<_> =
            lines.iter().filter_map(|line| Some([line["step"].as_f64()?, line[key].as_f64()?])).collect();
        (points.len() > 1).then(|| figure(caption, chart(&points)))
    };
    Ok(html! { @for figure in CURVES.into_iter().filter_map(curve) { (figure) } })
}

/// Draws a line chart whose axes start at 0. If there are many points, neighbours are averaged.
fn chart(points: &[[f64; 2]]) -> Markup {
    let mean =
        |run: &[[f64; 2]]| [0, 1].map(|axis| run.iter().map(|point| point[axis]).sum::<f64>() / run.len() as f64);
    let steps = points[points.len() - 1][0].max(1.0);
    let points: Vec<_> = points.chunks(points.len().div_ceil(MAX_POINTS)).map(mean).collect();
    let top = points.iter().fold(f64::MIN_POSITIVE, |top, point| top.max(point[1]));
    let place =
        |[step, value]: &[f64; 2]| format!("{:.1},{:.1} ", 50.0 + 240.0 * step / steps, 150.0 - 140.0 * value / top);
    let (line, digits) = (points.iter().map(place).collect::<String>(), if top < 100.0 { 2 } else { 0 });
    html! {
        svg viewBox="0 0 300 170" role="img" {
            path d="M50 10V150H290" {}
            polyline points=(line) {}
            text x="45" y="14" { (format!("{top:.digits$}")) }
            text x="45" y="153" { "0" }
            text x="290" y="165" { "step " (steps.to_string()) }
        }
    }
}
