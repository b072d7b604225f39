"""The experiments of the CSGAN paper and the VAE poster, with the figures that they print."""

from dataclasses import replace

from csgan_tf.workflows.reproduce.layout import Column, Experiment, Panel

_DCGAN = Column("dcgan", "DCGAN", {"method": "dcgan"})
_CSGAN = Column("csgan", "CSGAN", {"method": "csgan"})
# The weight is that of the paper's text. Each budget replaces it with its own.
_CONTRASTIVE = Column(
    "contrastive", "CSGAN + contrastive", {"method": "csgan", "contrastive_weight": 100.0}
)
_DEFAULT = Column("default", "default (unrolled)", {"method": "unrolled"}, "refined")
_VAE = Column("latent", "VAE, G(z)", {"method": "vae", "decoder": "bernoulli"})

_M_200 = {"num_measurements": 200}
_NO_CLEAN = {"num_clean": 0}
_SUPERRESOLUTION = {"operator": "superresolution"}


def _with(column: Column, **settings: object) -> Column:
    return replace(column, settings={**column.settings, **settings})


def _printed(column: Column, rows: tuple[int, ...], *figures: float) -> Column:
    return replace(column, printed=dict(zip(rows, figures, strict=True)))


def _baseline(name: str, title: str, in_smoke: bool = False) -> Column:
    """Scored beside the shipped prior, which needs no training."""
    return Column(name, title, {"method": "photo"}, name, is_baseline=True, in_smoke=in_smoke)


def _classifier(column: Column, kind: str) -> Column:
    return replace(_with(column, classifier=True), reads=kind)


def _figure1() -> Experiment:
    learned = _DCGAN, _CSGAN, _DEFAULT
    shrinkage = _baseline("fista", "FISTA"), _baseline("twist", "TwIST")
    # The paper leaves these out, and they are harder to beat than those it has.
    strong = (
        _baseline("tv", "TV in [0, 1]"),
        _baseline("linear", "linear"),
        _baseline("mixture", "mixture"),
    )
    grey = (
        _baseline("lasso", "Lasso", in_smoke=True),
        *shrinkage,
        _baseline("bregman_tv", "SB, TV"),
        _baseline("bregman_besov", "SB, Besov"),
    )
    colour = (
        _baseline("lasso_dct", "Lasso, DCT"),
        _baseline("lasso_wavelet", "Lasso, wavelets"),
        *shrinkage,
    )
    rows = 10, 25, 50, 100, 200, 400
    return Experiment(
        "figure1",
        "Figure 1: reconstruction error against the number of measurements",
        (
            Panel("MNIST", "mnist", rows, learned + grey + strong),
            Panel("Fashion-MNIST", "fashion_mnist", rows, learned + grey + strong),
            Panel("CelebA", "celeb_a", (20, 50, 100, 200, 500, 1000), learned + colour + strong),
        ),
        smoke_rows=(200,),
        note="The paper plots these errors and prints none. The values of m on MNIST are its "
        "authors'; the others are ours. It has no bounded TV, linear estimate or mixture.",
    )


def _figure2() -> Experiment:
    panel = Panel("MNIST", "mnist", (0, 100, 1000, 8000), (_CSGAN, _DEFAULT), _M_200)
    title = "Figure 2: digits from m = 200, by the number of clean training images (NC)"
    return Experiment("figure2", title, (panel,), (0, 100), "num_clean", picture="examples")


def _figure3() -> Experiment:
    panel = Panel("Fashion-MNIST", "fashion_mnist", (200, 400), (_CSGAN, _DEFAULT), _NO_CLEAN)
    title = "Figure 3: clothes, after training on measurements alone"
    return Experiment("figure3", title, (panel,), (200,), picture="examples")


def _figure4() -> Experiment:
    blurred = replace(_CSGAN, name="blurred", title="blurred", reads="backprojected")
    return Experiment(
        "figure4",
        "Figure 4: super-resolution of faces",
        (Panel("CelebA", "celeb_a", (2,), (blurred, _CSGAN, _DEFAULT), _SUPERRESOLUTION),),
        (2,),
        "scale_factor",
        picture="examples",
        note="The caption gives no number of clean images, so all of them are used.",
    )


def _table1() -> Experiment:
    rows = 0, 100, 1000, 8000
    columns = (
        _printed(_DCGAN, rows[1:], 0.1138, 0.0859, 0.0894),
        _printed(_CSGAN, rows, 0.0299, 0.1053, 0.0322, 0.0124),
        _DEFAULT,
    )
    title = "Table 1: error at m = 200, by the number of clean training images (NC)"
    panel = Panel("MNIST", "mnist", rows, columns, _M_200)
    return Experiment("table1", title, (panel,), (0, 100), "num_clean")


def _table2() -> Experiment:
    rows = 1000, 4000, 32_000
    gaussian = (
        _printed(_DCGAN, rows, 0.1278, 0.0837, 0.0800),
        _printed(_CSGAN, rows, 0.0514, 0.0394, 0.0308),
        replace(_DEFAULT, in_smoke=False),
    )
    averaged = (
        _printed(_DCGAN, rows, 0.1006, 0.0582, 0.0241),
        _printed(_CSGAN, rows, 0.0510, 0.0436, 0.0247),
        replace(_DEFAULT, in_smoke=False),
    )
    return Experiment(
        "table2",
        "Table 2: error on faces, by the number of clean training images (NC)",
        (
            Panel("CelebA, m = 500", "celeb_a", rows, gaussian, {"num_measurements": 500}),
            Panel("CelebA, super-resolution by 2", "celeb_a", rows, averaged, _SUPERRESOLUTION),
        ),
        (1000,),
        "num_clean",
    )


def _table3() -> Experiment:
    rows = 20, 50, 100, 200
    digits = _printed(_CSGAN, rows, 0.2164, 0.0535, 0.0304, 0.0299), _DEFAULT
    clothes = _printed(_CSGAN, rows, 0.2829, 0.0988, 0.0534, 0.0579), _DEFAULT
    panels = (
        Panel("MNIST", "mnist", rows, digits, _NO_CLEAN),
        Panel("Fashion-MNIST", "fashion_mnist", rows, clothes, _NO_CLEAN),
    )
    return Experiment(
        "table3", "Table 3: error after training on measurements alone", panels, (200,)
    )


def _table4() -> Experiment:
    rows = 8, 39, 78, 196
    smashed = _baseline("smashed_filter", "smashed filter", in_smoke=True)
    columns = (
        _printed(smashed, rows, 0.3697, 0.4679, 0.5645, 0.7258),
        _printed(_classifier(_CONTRASTIVE, "network"), rows, 0.4560, 0.7572, 0.8740, 0.9257),
        _printed(_classifier(_DCGAN, "network"), rows, 0.3814, 0.4304, 0.4296, 0.4818),
        *_OUR_CLASSIFIERS,
    )
    title = "Table 4: classifying digits by LeNet on z"
    panel = Panel("MNIST", "mnist", rows, columns)
    return Experiment("table4", title, (panel,), (78,), quantity="accuracy")


def _table5() -> Experiment:
    rows = 10, 50, 100, 200
    lenet = (
        _printed(_classifier(_CONTRASTIVE, "network"), rows, 0.4881, 0.7410, 0.7705, 0.7830),
        _printed(_classifier(_DCGAN, "network"), rows, 0.4372, 0.6780, 0.7363, 0.7584),
        *_OUR_CLASSIFIERS,
    )
    neighbours = (
        _printed(_classifier(_CONTRASTIVE, "knn"), rows, 0.3937, 0.6073, 0.6377, 0.6456),
        _printed(_classifier(_DCGAN, "knn"), rows, 0.3019, 0.4183, 0.4495, 0.4522),
    )
    panels = (
        Panel("Fashion-MNIST, LeNet", "fashion_mnist", rows, lenet),
        Panel("Fashion-MNIST, 50 nearest neighbours", "fashion_mnist", rows, neighbours),
    )
    title = "Table 5: classifying clothes from z"
    return Experiment("table5", title, panels, (200,), quantity="accuracy")


def _table6() -> Experiment:
    rows = 8, 39, 78, 196
    columns = (
        _printed(_classifier(_CONTRASTIVE, "knn"), rows, 0.3561, 0.5987, 0.6991, 0.7656),
        _printed(_classifier(_DCGAN, "knn"), rows, 0.3679, 0.3951, 0.3957, 0.4555),
    )
    title = "Table 6: classifying digits by the 50 nearest neighbours of z"
    panel = Panel("MNIST", "mnist", rows, columns)
    return Experiment("table6", title, (panel,), (78,), quantity="accuracy")


def _table7() -> Experiment:
    rows = 10, 50, 100, 200, 400
    plain, contrastive = _with(_CSGAN, latent_dim=20), _with(_CONTRASTIVE, latent_dim=20)
    digits = (
        _printed(plain, rows, 0.1042, 0.0353, 0.0285, 0.0199, 0.0169),
        # No table classifies digits at these m. On clothes, Table 5 can share the runs.
        _printed(
            _with(contrastive, classifier=False), rows, 0.0999, 0.0334, 0.0186, 0.0139, 0.0112
        ),
        _DEFAULT,
    )
    clothes = (
        _printed(plain, rows, 0.0627, 0.0253, 0.0220, 0.0179, 0.0175),
        _printed(contrastive, rows, 0.0732, 0.0254, 0.0203, 0.0179, 0.0168),
        _DEFAULT,
    )
    panels = (
        Panel("MNIST", "mnist", rows, digits),
        Panel("Fashion-MNIST", "fashion_mnist", rows, clothes),
    )
    title = "Table 7: error with and without the contrastive loss, with 20 latents"
    return Experiment("table7", title, panels, (200,))


def _poster3() -> Experiment:
    column = replace(_VAE, name="vae", title="VAE", reads="autoencoded")
    panel = Panel("MNIST", "mnist", (20,), (column,), {"num_measurements": 78})
    title = "Poster, Figure 3: digits through the VAE's encoder and decoder"
    return Experiment("poster3", title, (panel,), (20,), "latent_dim", picture="examples")


def _poster4() -> Experiment:
    column = Column("vae", "VAE", {"method": "vae", "decoder": "gaussian"})
    panel = Panel("The poster's face", "face", (2,), (column,))
    title = "Poster, Figure 4: the two-dimensional manifold of one face"
    return Experiment("poster4", title, (panel,), (2,), "latent_dim", "elbo", "manifold")


def _poster5() -> Experiment:
    elbo = replace(_VAE, name="elbo", title="VAE, ELBO", reads="elbo")
    panel = Panel("MNIST", "mnist", (78,), (elbo, _VAE, _DEFAULT))
    title = "Poster, Figure 5: recovery with the ELBO as regulariser"
    return Experiment("poster5", title, (panel,), (78,), picture="examples")


_OUR_CLASSIFIERS = _classifier(_DEFAULT, "network"), _baseline("perceptron", "perceptron on y")

EXPERIMENTS = {
    experiment.name: experiment
    for experiment in (
        *(_figure1(), _figure2(), _figure3(), _figure4()),
        *(_table1(), _table2(), _table3(), _table4(), _table5(), _table6(), _table7()),
        *(_poster3(), _poster4(), _poster5()),
    )
}
