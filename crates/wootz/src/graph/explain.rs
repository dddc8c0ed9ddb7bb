//! A plan in words and as a picture.

use std::fmt::{self, Write};

use rustc_hash::FxHashMap;
use wootz_core::Problem;
use wootz_core::nn::Primitive;
use wootz_core::tensor::Formula;

use super::Plan;
use super::lower::{Step, Work, block};

impl Step {
    /// Several nodes of a graph may stand for one of a model, and have its name.
    pub(super) fn node_names(&self) -> impl Iterator<Item = &str> {
        self.nodes.chunk_by(|a, b| a.0 == b.0).map(|same| &*same[0].0)
    }

    pub(super) fn summary(&self) -> String {
        let mut operations = Vec::from_iter(self.nodes.iter().map(|node| &*node.1));
        if operations.is_empty() {
            operations.push("copy");
        }
        let moving =
            |shape: &[usize]| Vec::from_iter(shape.iter().copied().filter(|&extent| extent != 1));
        let result = match &self.work {
            Work::Problem(Problem::Tensor(problem)) => moving(problem.output().layout.shape()),
            Work::Problem(Problem::Nn(problem)) => moving(problem.outputs()[0].shape()),
            _ => return operations.join(" + "),
        };
        format!("{} {result:?}", operations.join(" + "))
    }

    fn formula(&self) -> Option<String> {
        match &self.work {
            Work::Problem(Problem::Tensor(problem)) => {
                let is_copy =
                    *problem.formula() == Formula::Map { value: wootz_core::Expr::Input(0) };
                (!is_copy).then(|| format!("{} = {}", problem.output().dtype, problem.formula()))
            }
            Work::Problem(Problem::Nn(problem)) => match problem.primitive() {
                Primitive::Convolution(one) => {
                    Some(format!("{} = {}", problem.outputs()[0].dtype, one.epilogue))
                }
                _ => None,
            },
            _ => None,
        }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let program = &self.program;
        let replay = if program.replays { ", replayed as one graph" } else { "" };
        write!(f, "on {}, kernels: {}{replay}", self.device, program.kernels.len())?;
        let (weights, arena, live) =
            (program.weight_bytes(), program.arena_bytes, program.live_bytes);
        write!(
            f,
            "\nmemory: {weights} bytes of weights, and an arena of {arena} for at most {live} live"
        )?;
        for (form, count) in &program.recognised {
            write!(f, "\nrecognised: {count} x {form}")?;
        }
        for (at, kernel) in program.kernels.iter().enumerate() {
            let step = &kernel.step;
            write!(f, "\n{}. {}", at + 1, step.summary())?;
            if !step.nodes.is_empty() {
                let names =
                    Vec::from_iter(step.node_names().map(|name| name.escape_debug().to_string()));
                write!(f, "\n   nodes: {}", names.join(", "))?;
            }
            let explanation = kernel.executable.explain();
            step.formula()
                .as_deref()
                .into_iter()
                .chain(explanation.lines())
                .try_for_each(|line| write!(f, "\n   {line}"))?;
        }
        Ok(())
    }
}

/// Lines as a label in quotes, where nothing is markup.
fn label<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    let escaped = |line: &str| {
        line.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('&', "&amp;")
            .replace(char::is_control, " ")
    };
    format!("\"{}\"", Vec::from_iter(lines.into_iter().map(escaped)).join("\\n"))
}

impl Plan {
    /// A picture in Graphviz's DOT language: a box for each kernel with the nodes that it computes.
    pub fn to_dot(&self) -> String {
        let mut text = String::new();
        self.write_dot(&mut text).expect("writing to a string cannot fail");
        text
    }

    fn write_dot(&self, text: &mut String) -> fmt::Result {
        let program = &self.program;
        let title = format!(
            "{} bytes of weights, {} of arena",
            program.weight_bytes(),
            program.arena_bytes
        );
        writeln!(text, "digraph {{\n  label={};", label([&*title]))?;
        let mut writers = FxHashMap::<usize, Vec<String>>::default();
        let port = |text: &mut String, id: &str, (name, spec): (&str, &crate::Spec)| {
            writeln!(
                text,
                "  {id} [label={}];",
                label([name, &format!("{} {:?}", spec.dtype(), spec.shape())])
            )
        };
        let edges =
            |text: &mut String, writers: &FxHashMap<_, Vec<String>>, read: &[usize], id: &str| {
                let mut sources =
                    Vec::from_iter(read.iter().filter_map(|block| writers.get(block)).flatten());
                sources.sort();
                sources.dedup();
                sources.iter().try_for_each(|source| writeln!(text, "  {source} -> {id};"))
            };
        for (at, (input, slot)) in program.inputs.iter().enumerate() {
            let id = format!("input{at}");
            port(text, &id, input.described())?;
            writers.insert(block(&slot.place), vec![id]);
        }
        for (at, kernel) in program.kernels.iter().enumerate() {
            let (id, step, summary) =
                (format!("kernel{}", at + 1), &kernel.step, kernel.step.summary());
            writeln!(
                text,
                "  {id} [shape=box, label={}];",
                label([&*summary].into_iter().chain(step.node_names()))
            )?;
            let read = Vec::from_iter(step.inputs.iter().map(block));
            edges(text, &writers, &read, &id)?;
            for written in step.outputs.iter().map(block) {
                // A step that updates a block follows its earlier writers, and stands for them.
                let earlier = writers.entry(written).or_default();
                earlier.retain(|_| !read.contains(&written));
                earlier.push(id.clone());
            }
        }
        for (at, (output, slot)) in program.outputs.iter().enumerate() {
            let id = format!("output{at}");
            port(text, &id, output.described())?;
            edges(text, &writers, &[block(&slot.place)], &id)?;
        }
        writeln!(text, "}}")
    }
}
