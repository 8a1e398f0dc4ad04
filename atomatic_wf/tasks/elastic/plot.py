"""The plots of `elastic`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from atomatic_wf.physics.elasticity.tensor import youngs_modulus
from atomatic_wf.workflow.task import Values

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_elastic(figure: "Figure", output: Values) -> None:
    """Draw the tensor as a table, and a stable crystal's Young's modulus by direction."""
    from matplotlib.ticker import MaxNLocator

    tensor = np.array(output["elastic_tensor_GPa"])
    # Young's modulus of an unstable crystal has poles, and no meaning.
    grid = figure.add_gridspec(1, 2 if output["stable"] else 1)
    table = figure.add_subplot(grid[0], title="Cij (GPa)")
    limit = 1.6 * np.abs(tensor).max()
    table.imshow(tensor, cmap="RdBu", vmin=-limit, vmax=limit)
    table.set(xticks=range(6), yticks=range(6), xticklabels=range(1, 7), yticklabels=range(1, 7))
    for (row, column), value in np.ndenumerate(tensor):
        table.text(column, row, f"{round(value, 1) + 0.0:.1f}", ha="center", va="center", fontsize=8)
    if not output["stable"]:
        return

    polar: Any = figure.add_subplot(grid[1], projection="polar")
    polar.set_title("Young's modulus (GPa)", y=1.12)
    angles = np.linspace(0, 2 * np.pi, 361)
    for (first, second), style in zip([(0, 1), (0, 2), (1, 2)], ["-", "--", ":"], strict=True):
        directions = np.outer(np.cos(angles), np.eye(3)[first]) + np.outer(np.sin(angles), np.eye(3)[second])
        polar.plot(
            angles, youngs_modulus(tensor, directions), style, label=f"{'xyz'[first]} → {'xyz'[second]}"
        )
    polar.set_rmin(0)
    polar.set_rticks(MaxNLocator(4).tick_values(0, polar.get_rmax())[1:])
    polar.tick_params(labelsize=8)
    polar.legend(loc="upper center", bbox_to_anchor=(0.5, -0.12), ncols=3, fontsize=8, frameon=False)
