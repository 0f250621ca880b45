//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use opsmith::graph::pass::Config;
use opsmith::{Context, DeviceSpec, Result};
use opsmith_onnx::Model;

const EXIT_CODES: &str =
    "Exit codes: 0 success, 1 failure, 2 wrong arguments, 3 a model needs something that is not supported.";

/// Runs, times and explains ONNX models, and lists and checks ops.
#[derive(Debug, Parser)]
#[command(name = "opsmith", version, after_help = EXIT_CODES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Runs a model, and writes its outputs
    Run(Run),
    /// Times a model, in all and by op
    Bench(Bench),
    /// Prints a model's graph after the passes
    Opt(Opt),
    /// Says where each node of a model runs and why, what is copied, and what falls back
    Explain(Setup),
    /// Lists the ops with their dtypes and devices, and the passes, rewrites and exemptions
    Ops(Ops),
    /// Tests ops at every dtype, layout and SIMD level, or on a GPU
    Check(Check),
    /// Runs folders of ONNX test data: model.onnx beside test_data_set_0 and so on
    Test(Test),
}

/// A model, and how it is run.
#[derive(Debug, Args)]
pub struct Setup {
    /// The .onnx file
    pub model: PathBuf,
    /// A .safetensors, .npz or .npy file, or NAME=FILE.npy; may be repeated
    #[arg(long, value_name = "FILE")]
    pub inputs: Vec<PathBuf>,
    /// The most threads for one op [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<usize>,
    /// The device to ask for, such as cpu or gpu:1 [default: gpu if there are simulated ones]
    #[arg(long, value_name = "SPEC")]
    pub device: Option<DeviceSpec>,
    /// Adds GPUs that show placement and copies, and compute on the host
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub simulated_gpus: usize,
    /// The passes, as in 'fold,cse,dce' [default: default]
    #[arg(long, value_name = "TEXT")]
    pub pipeline: Option<String>,
    /// Turns off one pass or rewrite; may be repeated
    #[arg(long, value_name = "NAME")]
    pub without: Vec<String>,
    /// Refuses a model that has nodes with no native kernel, and lists them
    #[arg(long)]
    pub no_fallback: bool,
    /// Runs every node of this ONNX type on ONNX Runtime; may be repeated
    #[arg(long, value_name = "TYPE", conflicts_with = "no_fallback")]
    pub force_fallback: Vec<String>,
}

#[derive(Debug, Args)]
pub struct Run {
    #[command(flatten)]
    pub setup: Setup,
    /// A .safetensors or .npz file, or .npy for one output [default: print them]
    #[arg(long, value_name = "FILE")]
    pub outputs: Option<PathBuf>,
    /// Also runs the model after each pass, and names one that changes a result
    #[arg(long)]
    pub check_passes: bool,
}

#[derive(Debug, Args)]
pub struct Bench {
    #[command(flatten)]
    pub setup: Setup,
    /// The shape of an input that is invented, as in x=1,3,224,224; may be repeated
    #[arg(long, value_name = "NAME=EXTENTS", value_parser = named_shape)]
    pub shape: Vec<(String, Vec<usize>)>,
    /// About how long to go on timing
    #[arg(long, default_value = "1", value_parser = seconds)]
    pub seconds: std::time::Duration,
    /// Prints JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, Args)]
pub struct Opt {
    #[command(flatten)]
    pub setup: Setup,
    /// Prints the graph in Graphviz's language
    #[arg(long)]
    pub dot: bool,
    /// Also prints the time and the changes of each pass, to stderr
    #[arg(long)]
    pub report: bool,
}

#[derive(Debug, Args)]
pub struct Ops {
    /// One op to describe: its name, crate::name, or an ONNX type
    pub name: Option<String>,
    /// Prints JSON
    #[arg(long)]
    pub json: bool,
    /// Writes the CUDA C of each op and dtype into a folder, as self-contained .cu files
    #[arg(long, value_name = "DIR", conflicts_with = "json")]
    pub emit_cuda: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct Check {
    /// One op to check [default: all]
    pub name: Option<String>,
    /// The device whose kernels are checked
    #[arg(long, value_name = "SPEC", default_value = "cpu")]
    pub device: DeviceSpec,
}

#[derive(Debug, Args)]
pub struct Test {
    /// A case, or a folder of cases
    #[arg(required = true, value_name = "DIR")]
    pub folders: Vec<PathBuf>,
    /// A float may be off by atol + rtol * |expected|
    #[arg(long, default_value_t = 1e-3)]
    pub rtol: f64,
    /// See --rtol
    #[arg(long, default_value_t = 1e-7)]
    pub atol: f64,
    /// The device to ask for, such as cpu or gpu:1
    #[arg(long, value_name = "SPEC")]
    pub device: Option<DeviceSpec>,
    /// Counts a case that has nodes with no native kernel as unsupported
    #[arg(long)]
    pub no_fallback: bool,
}

fn named_shape(text: &str) -> Result<(String, Vec<usize>), &'static str> {
    let (name, extents) = text.rsplit_once('=').ok_or("write it as x=1,3,224,224")?;
    let extents =
        extents.split_terminator([',', 'x']).map(|extent| extent.trim().parse()).collect::<Result<_, _>>();
    Ok((name.to_owned(), extents.map_err(|_| "each extent is a whole number, as in x=1,3,224,224")?))
}

fn seconds(text: &str) -> Result<std::time::Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| std::time::Duration::try_from_secs_f64(seconds).ok())
        .ok_or("write a number, as in 0.5")
}

impl Setup {
    pub fn load(&self) -> Result<Model> {
        let config = self.config()?;
        let model = opsmith_onnx::load(&self.model)?.with_config(config);
        self.force_fallback.iter().try_fold(model, |model, op_type| model.with_fallback_for(op_type))
    }

    pub fn config(&self) -> Result<Config> {
        let config = self.pipeline.as_ref().map_or(Ok(Config::new()), |text| Config::new().pipeline(text))?;
        self.without.iter().try_fold(config, |config, name| config.without(name))
    }

    /// Runs `work` with the threads and on the device that were asked for.
    pub fn enter(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let builder =
            Context::builder().simulated_gpus(self.simulated_gpus).allow_fallback(!self.no_fallback);
        let context =
            self.threads.into_iter().fold(builder, |builder, threads| builder.threads(threads)).build()?;
        let default = if self.simulated_gpus > 0 { "gpu".parse()? } else { DeviceSpec::default() };
        context.enter(|| opsmith::with_device(self.device.as_ref().unwrap_or(&default), work))
    }
}
