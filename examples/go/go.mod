module querypick

go 1.19
