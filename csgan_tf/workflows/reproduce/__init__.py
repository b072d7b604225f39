"""The papers' tables and figures. `driver.reproduce` runs them; `experiments` lists them."""
