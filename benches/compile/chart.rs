//! Compile time against run time.

use std::error::Error;
use std::path::Path;

use plotters::prelude::*;

/// Each point is a compiler's name, and its compile and run times as fractions of those of `llc -O2`.
pub fn draw(points: &[(&str, f64, f64)], path: &Path) -> Result<(), Box<dyn Error>> {
    let page = SVGBackend::new(path, (640, 400)).into_drawing_area();
    page.fill(&WHITE)?;
    let slowest = points.iter().map(|point| point.2).fold(1.0, f64::max);
    let compile_times = (0.02..2.0).log_scale().with_key_points(vec![0.02, 0.05, 0.1, 0.2, 0.5, 1.0]);
    let mut chart = ChartBuilder::on(&page)
        .margin(16)
        .x_label_area_size(44)
        .y_label_area_size(52)
        .build_cartesian_2d(compile_times, 0.8..slowest + 0.2)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .y_labels(6)
        .label_style(("sans-serif", 16))
        .x_desc("compile time, where llc -O2 is 1")
        .y_desc("run time, where llc -O2 is 1")
        .draw()?;
    chart.draw_series(points.iter().map(|&(name, compiling, running)| {
        let colour = if name.starts_with("chainsel") { RGBColor(0, 90, 200) } else { RGBColor(90, 90, 90) };
        let label = Text::new(name.to_owned(), (9, -16), ("sans-serif", 17).into_font().color(&colour));
        EmptyElement::at((compiling, running)) + Circle::new((0, 0), 5, colour.filled()) + label
    }))?;
    Ok(page.present()?)
}
