# The whole log goes to the run's folder, and only warnings to the terminal.
version: 1
formatters:
  dated:
    format: "[%(asctime)s][%(name)s][%(levelname)s] - %(message)s"
handlers:
  console:
    class: logging.StreamHandler
    level: WARNING
    stream: ext://sys.stderr
  file:
    class: logging.FileHandler
    formatter: dated
    encoding: utf-8
    filename: ${hydra.runtime.output_dir}/${hydra.job.name}.log
root:
  level: INFO
  handlers: [console, file]
disable_existing_loggers: false
