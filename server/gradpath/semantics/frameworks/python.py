"""The standard library, progress bars and loggers."""

from gradpath.semantics.frameworks import Framework, Role

FRAMEWORK = Framework(
    names={
        Role.IDENTITY: "*.tqdm rich.progress.track itertools.cycle *.MappingProxyType",
        Role.READER: """
            builtins.print builtins.repr builtins.format builtins.id builtins.hash wandb.log warnings.warn
            logging.info logging.debug logging.warning logging.error pprint.pprint pickle.dump
        """,
        Role.NEUTRAL_CONTEXT: """
            builtins.open contextlib.nullcontext contextlib.suppress functools.wraps abc.abstractmethod *.override
        """,
    },
    methods={Role.READER: "info debug warning error format write set_description set_postfix"},
    stubs={
        "launchers.Process": "multiprocessing.Process torch.Process threading.Thread",
        "launchers.run": "absl.run typer.run fire.Fire",
    },
)
