from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request
from pydantic import BaseModel
from sqlalchemy import text

router = APIRouter()


class Search(BaseModel):
    term: str
    limit: int


@router.get("/orders/{number}")
async def list_orders(number: int, state: str | None, order: Literal["id", "total"], tenant: str = Depends(str)):
    text(f"SELECT id FROM orders WHERE id = {number} ORDER BY {order}")
    text(f"SELECT id FROM orders WHERE state = '{state}'")  #! sql-injection
    text(f"SELECT id FROM {tenant}.orders")  #! sql-injection:hardening


@router.post("/search")
async def search_orders(search: Search, tag: Annotated[str, Query()], incoming: Request):
    text(f"SELECT id FROM orders LIMIT {search.limit}")
    text(f"SELECT id FROM orders WHERE name = '{search.term}'")  #! sql-injection
    text(f"SELECT id FROM orders WHERE tag = '{tag}'")  #! sql-injection
    document = await incoming.json()
    text(f"SELECT id FROM orders WHERE tag = '{document['tag']}'")  #! sql-injection
