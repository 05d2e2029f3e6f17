from mrp_ei.storage.record import Record

__all__ = ["Record"]
