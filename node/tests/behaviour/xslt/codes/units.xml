<Units><Unit code="KG">kilogram</Unit></Units>
