# Databricks notebook source
displayHTML(spark.table(dbutils.widgets.get("table")))
