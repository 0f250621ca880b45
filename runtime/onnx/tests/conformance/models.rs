use opsmith::placement::Strictness;
use opsmith::prelude::*;
use opsmith_onnx::test_data::{DataSet, data_sets};
use opsmith_onnx::{Model, Outputs};

/// A share of the largest expected element.
const TOLERANCE: f64 = 1e-4;

fn open(name: &str) -> Result<(Model, Vec<DataSet>)> {
    let folder = crate::data("models").join(name);
    let model = opsmith_onnx::load(folder.join("model.onnx"))?;
    data_sets(&folder, &model).map(|sets| (model, sets))
}

fn run(model: &Model, set: &DataSet) -> Result<Outputs> {
    model.run(set.inputs.iter().map(|(name, tensor)| (name, tensor)))
}

fn peak(x: &Tensor) -> Result<f64> {
    ops::max(ops::abs(x)?, ..)?.cast(DType::F64)?.item()
}

fn assert_matches(found: &Outputs, set: &DataSet) -> Result<()> {
    assert_eq!(found.iter().len(), set.outputs.len());
    for ((name, found), expected) in found.iter().zip(&set.outputs) {
        assert_eq!(found.shape(), expected.shape());
        let error = peak(&(found - expected)?)? / peak(expected)?;
        assert!(error <= TOLERANCE, "{name} of {:?} is off by {error:e} of its scale", set.path);
    }
    Ok(())
}

/// One function serves every shape.
fn matches_onnx_runtime(name: &str) -> Result<()> {
    let (model, sets) = open(name)?;
    model.function()?;
    assert!(sets.len() > 1);
    sets.iter().try_for_each(|set| assert_matches(&run(&model, set)?, set))
}

macro_rules! models {
    ($($test:ident $name:literal,)*) => {$(
        #[test]
        #[ignore = "needs the real models"]
        fn $test() -> Result<()> {
            matches_onnx_runtime($name)
        }
    )*};
}

models! { minilm "minilm", magika "magika", ocr_detection "ocr-det", ocr_recognition "ocr-rec", ocr_direction "ocr-cls", silero_steps "silero", }

/// A strict context refuses an op that has no GPU kernel, and a simulated GPU has one where a real GPU does.
#[test]
#[ignore = "needs the real models"]
fn the_f32_models_need_no_op_that_a_gpu_lacks() -> Result<()> {
    let context = Context::builder().simulated_gpus(1).strictness(Strictness::Strict).build()?;
    for name in ["minilm", "magika", "ocr-det", "ocr-rec", "ocr-cls", "silero"] {
        let (model, sets) = open(name)?;
        let outputs = context.enter(|| with_device("gpu", || run(&model, &sets[0])))?;
        assert!(outputs.iter().all(|(_, output)| output.device().is_simulated()), "{name}");
        assert_matches(&outputs, &sets[0])?;
    }
    Ok(())
}

#[test]
#[ignore = "needs the real models"]
fn silero_carries_its_state_through_streams() -> Result<()> {
    let (model, sets) = open("silero")?;
    let (mut stream, mut rates) = (None, Vec::new());
    for set in &sets {
        let [(_, chunk), (_, start), (_, rate)] = &set.inputs[..] else { panic!("Silero has three inputs") };
        if peak(start)? == 0.0 {
            stream = Some((model.bind("sr", rate.clone())?, start.clone()));
            rates.push(rate.item::<i64>()?);
        }
        let (bound, state) = stream.as_mut().unwrap();
        let outputs = bound.run([("input", chunk), ("state", &*state)])?;
        assert_matches(&outputs, set)?;
        *state = outputs[1].clone();
    }
    assert_eq!(rates, [16000, 8000, 16000]);
    Ok(())
}

#[test]
#[ignore = "needs the real models"]
fn quantized_minilm_is_as_near_the_float_model_as_onnx_runtime_is() -> Result<()> {
    let ((model, sets), (_, exact)) = (open("minilm-int8")?, open("minilm")?);
    let distance = |a: &Tensor, b: &Tensor| ops::sqrt(ops::sum(ops::square((a - b)?)?, ..)?)?.item::<f32>();
    for (set, exact) in sets.iter().zip(&exact) {
        let (ours, theirs) = (
            distance(&run(&model, set)?[0], &exact.outputs[0])?,
            distance(&set.outputs[0], &exact.outputs[0])?,
        );
        assert!(ours <= 1.2 * theirs, "{:?}: {ours} against {theirs}", set.path);
    }
    Ok(())
}
