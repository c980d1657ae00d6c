"""The parts of torch that are not operators: wrappers, loaders, contexts and `torch.func`."""

from gradpath.semantics.frameworks import Framework, Role

FRAMEWORK = Framework(
    names={
        Role.MODULE: "torch.nn.Module torch.jit.ScriptModule",
        Role.IDENTITY: """
            *.DataParallel *.DistributedDataParallel *.FullyShardedDataParallel *.fully_shard *.parallelize_module
            torch.compile torch.jit.script torch.jit.trace torch.nn.SyncBatchNorm.convert_sync_batchnorm
            torch.nn.utils.spectral_norm torch.nn.utils.weight_norm
            torch.nn.utils.parametrizations.spectral_norm torch.nn.utils.parametrizations.weight_norm
        """,
        Role.DIFFERENTIABLE: "torch.nn.utils.rnn.pad_sequence torch.nn.utils.parameters_to_vector",
        Role.DATA: "*.DataLoader *.TensorDataset",
        Role.CLIP: "torch.nn.utils.clip_grad_norm_ torch.nn.utils.clip_grad_value_ torch.nn.utils.clip_grad_norm",
        Role.READER: "torch.save torch.onnx.export torchvision.utils.save_image *.save_file",
        Role.NEUTRAL_CONTEXT: """
            *.autocast *.record_function *.profile *.detect_anomaly *.set_detect_anomaly *.sdpa_kernel *.sdp_kernel
            torch.cuda.device torch.cuda.stream torch.device torch.jit.ignore torch.jit.export torch.jit.unused
        """,
        Role.TRANSFORM: """
            torch.func.grad torch.func.grad_and_value torch.func.vjp torch.func.jvp torch.func.jacrev
            torch.func.jacfwd torch.func.hessian torch.func.vmap torch.vmap torch.func.functional_call
        """,
    },
    methods={
        Role.CLIP: "clip_grad_norm_ clip_grad_value_",
        Role.NEUTRAL_CONTEXT: "no_sync autocast",
        Role.READER: "add_scalar add_scalars add_image add_images add_histogram add_graph state_dict",
    },
    stubs={"launchers.spawn": "torch.spawn torch.start_processes torch_xla.spawn"},
)
