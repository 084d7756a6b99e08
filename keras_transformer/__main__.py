from keras_transformer.cli.main import main

main(prog_name="keras-transformer")
