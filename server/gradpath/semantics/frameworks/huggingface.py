"""Transformers, its Trainer, Diffusers and Accelerate."""

from gradpath.semantics.frameworks import Framework, Role

FRAMEWORK = Framework(
    names={
        Role.MODULE: "*.PreTrainedModel *.ModelMixin *.GradientCheckpointingLayer",
        Role.OUTPUT: "transformers.modeling_outputs.*",
    },
    methods={
        Role.BACKWARD: "backward",
        Role.PREPARE: "prepare prepare_model prepare_optimizer unwrap_model",
        Role.NEUTRAL_CONTEXT: "accumulate main_process_first compute_loss_context_manager",
        Role.READER: "save_pretrained save_state wait_for_everyone post_init register_to_config",
    },
    loss_methods="compute_loss",
    stubs={
        "transformers_loop.Trainer": "transformers.Trainer transformers.Seq2SeqTrainer trl.SFTTrainer",
        "launchers.launch": "accelerate.notebook_launcher",
    },
)
