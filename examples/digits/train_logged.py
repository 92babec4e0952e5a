"""Train the same convnet from an input pipeline, and log to the folder that is given (or logs/) for TensorBoard."""

import sys

from train import ConvNet, load_digits

import oprack
from oprack import Tensor, summary

EPOCHS, BATCH, LEARNING_RATE = 10, 32, 0.2


def main(logdir: str = "logs") -> None:
    images, labels = load_digits()
    held_out = len(images) // 5
    examples = oprack.data.Dataset.from_tensor_slices((images[held_out:], labels[held_out:]))
    batches = examples.shuffle(len(images), seed=1).batch(BATCH, drop_remainder=True).prefetch(2)
    model, step = ConvNet(), oprack.Variable(0, dtype=oprack.int64)

    @oprack.function
    def train_step(images: Tensor, labels: Tensor) -> None:
        with oprack.GradientTape() as tape:
            loss = model.loss(images, labels)
        for variable, gradient in zip(model.variables, tape.gradient(loss, model.variables)):
            variable.assign_sub(LEARNING_RATE * gradient)
        step.assign_add(1)
        summary.scalar("loss", loss)

    with summary.create_file_writer(logdir).as_default(step):
        summary.image("digits", images, max_outputs=4)
        summary.graph(train_step.get_concrete_function(*batches.element_spec).graph)
        for _ in range(EPOCHS):
            for batch in batches:
                train_step(*batch)
            accuracy = (model(images[:held_out]).numpy().argmax(1) == labels[:held_out]).mean()
            summary.scalar("accuracy", accuracy)
            summary.histogram("first filter", model.variables[0])
    print(f"test accuracy {accuracy:.1%}; see the curves with `tensorboard --logdir {logdir}`")


if __name__ == "__main__":
    main(*sys.argv[1:])
