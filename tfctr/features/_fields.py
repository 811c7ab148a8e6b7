from tfctr.features.kinds._field import Field as Field
from tfctr.features.kinds._field import by_slot as by_slot
